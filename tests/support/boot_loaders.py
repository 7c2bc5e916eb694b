"""GRUB in a tree. Debian's settings are run by a real shell; the commands around them are stand-ins."""

import re
import subprocess
from functools import cmp_to_key
from itertools import zip_longest

from support.low_latency import PageKernel, set_pages

KERNEL = "vmlinuz-6.12.48"
MENU_HEAD = """if [ "${next_entry}" ] ; then
   set default="${next_entry}"
fi
"""
MENU_TAIL = "if [ -f  $prefix/custom.cfg ]; then\n  source $prefix/custom.cfg\nfi\n"


PASSWORD = 'set superusers="root"\npassword_pbkdf2 root grub.pbkdf2.sha512.10000.AB.CD\n'
RHEL_USERS = """if [ -f ${prefix}/user.cfg ]; then
  source ${prefix}/user.cfg
  if [ -n "${GRUB2_PASSWORD}" ]; then
    set superusers="root"
    export superusers
    password_pbkdf2 root ${GRUB2_PASSWORD}
  fi
fi
"""


def menu_entry(kernel, arguments, margin="", options="", two_ways=False):
    lines = ["recordfail", "savedefault", "if [ x$grub_platform = xxen ]; then insmod xzio; fi"]
    boot = [f"linux\t/boot/{kernel} root=UUID=1f ro {arguments}", f"initrd\t/boot/initrd.img-{kernel[8:]}"]
    if two_ways:  # Ubuntu's, under GRUB_FORCE_PARTUUID.
        first = (f"\t{line}" for line in boot)
        boot = ['if [ "${initrdfail}" = 1 ]; then', *first, "else", f"\t{boot[0]} panic=-1", "fi", "initrdfail"]
    body = "".join(f"{margin}\t{line}\n" for line in (*lines, *boot))
    return f"{margin}menuentry 'Linux' --class os {options} $menuentry_id_option 'gnulinux-1f' {{\n{body}{margin}}}\n"


def compare_entries(first, second):
    """As blscfg does: a file's name is cut at its last two dashes, and the parts are compared as RPM versions."""
    for parts in zip_longest(first.rsplit("-", 2), second.rsplit("-", 2), fillvalue=""):
        one, other = (
            [(1, int(run)) if run.isdigit() else (0, run) for run in re.findall("[0-9]+|[A-Za-z]+", part)]
            for part in parts
        )
        if one != other:
            return 1 if one > other else -1
    return 0


class Grub(PageKernel):
    folder = ""

    def __init__(self, tree):
        super().__init__(tree, respond=self.answer)
        self.probed = {"--target=fs": b"ext2\n"}
        self.environment = f"{self.folder}/grubenv"
        self.variables = {}
        self.save_environment()

    def save_environment(self):
        lines = "".join(f"{name}={value}\n" for name, value in self.variables.items())
        self.tree.write(self.environment, f"# GRUB Environment Block\n{lines}")

    def answer(self, command):
        if command[0].endswith("-reboot"):
            self.variables["next_entry"] = command[1]
        elif command[0].endswith("-editenv"):
            del self.variables[command[3]]
        self.save_environment()
        return self.probed.get(command[1]) if command[0].endswith("-probe") else b""

    def reboot(self, kernel_obeys=True):
        """As GRUB would, and then the kernel."""
        if once := self.variables.get("next_entry"):
            self.variables["next_entry"] = ""
            self.save_environment()
        line = self.command_line(once)
        self.tree.write("/proc/cmdline", f"BOOT_IMAGE=/boot/{KERNEL} {line}\n")
        self.tree.write("/proc/sys/kernel/panic", ["0", *re.findall(r" panic=(\S+)", line)][-1])
        self.tree.write("/proc/sys/kernel/random/boot_id", self.value("/proc/sys/kernel/random/boot_id") + "+")
        for name, pattern in {"nohz_full": r"nohz_full=(\S+)", "isolated": r"domain,(\S+)"}.items():
            found = re.search(pattern, line)
            self.tree.write(f"/sys/devices/system/cpu/{name}", found[1] if found and kernel_obeys else "")
        pages = re.search(r"hugepagesz=1G hugepages=1:(\d+)", line)
        set_pages(self.tree, 1, "1G", int(pages[1]) if pages and kernel_obeys else 0)

    def files(self):
        return {path: text for path, text in self.tree.snapshot().items() if path.startswith(("/boot", "/etc"))}


class Debian(Grub):
    folder = "/boot/grub"

    def __init__(self, tree, arguments="quiet", head="", **entry):
        super().__init__(tree)
        self.head, self.entry = head, entry
        tree.write("/usr/sbin/update-grub").write("/etc/default/grub", 'GRUB_CMDLINE_LINUX_DEFAULT="splash"\n')
        tree.write("/etc/default/grub.d/50-cloudimg.cfg", f"GRUB_CMDLINE_LINUX_DEFAULT='{arguments}'\n")
        self.answer(["update-grub"])
        self.reboot()

    def answer(self, command):
        if command != ["update-grub"]:
            return super().answer(command)
        script = (
            '. ./grub; for x in grub.d/*.cfg; do . "./$x"; done; echo $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT'
        )
        line = subprocess.check_output(["sh", "-ec", script], cwd=self.tree.path("/etc/default"), text=True).strip()
        older = menu_entry(KERNEL, line, "\t", **self.entry) + menu_entry(KERNEL, "single", "\t")
        entries = f"{menu_entry('vmlinuz-6.12.57', line, **self.entry)}submenu 'Advanced options' {{\n{older}}}\n"
        self.tree.write("/boot/grub/grub.cfg", MENU_HEAD + self.head + entries + MENU_TAIL)
        return b""

    def command_line(self, once=None):
        text = (
            self.read("/boot/grub/custom.cfg").partition(f"--id {once} ")[2]
            if once
            else self.read("/boot/grub/grub.cfg")
        )
        return re.search(rf"linux\s+/boot/{KERNEL} (.*)", text)[1]


class RedHat(Grub):
    folder = "/boot/grub2"
    entries_folder = "/boot/loader/entries"
    entry = f"{entries_folder}/4c9a-6.12.48-1.el9.conf"

    def __init__(self, tree, arguments="quiet"):
        super().__init__(tree)
        tree.write("/usr/sbin/grubby").write(f"{self.folder}/grub.cfg", f"{MENU_HEAD}{RHEL_USERS}blscfg\n")
        self.line = f"root=UUID=1f ro {arguments}"
        tree.write("/etc/kernel/cmdline", f"{self.line}\n")
        settings = f'GRUB_CMDLINE_LINUX="{self.line}"\nGRUB_CMDLINE_LINUX_DEFAULT="audit=1"\nGRUB_DEFAULT=saved\n'
        tree.write("/etc/default/grub", settings)
        self.add_entry(self.entry, KERNEL)
        self.add_entry(f"{self.entries_folder}/4c9a-0-rescue.conf", "vmlinuz-0-rescue")
        self.reboot()

    def add_entry(self, path, kernel):
        fields = f"linux /{kernel}\ninitrd /initramfs-{kernel[8:]}.img $tuned_initrd\noptions {self.options()}\n"
        access = "grub_users $grub_users\ngrub_arg --unrestricted\n"
        self.tree.write(path, f"title Linux\nversion {kernel[8:]}\n{fields}id rhel-{kernel[8:]}\n{access}")

    def options(self):
        return self.line

    def menu(self):
        names = (name.removesuffix(".conf") for name in self.entries(self.entries_folder))
        return sorted(names, key=cmp_to_key(compare_entries), reverse=True)

    def answer(self, command):
        if command[0] != "grubby":
            return super().answer(command)
        option, _, given = command[2].partition("=")
        keys = {word.partition("=")[0] for word in given.split()}

        def edited(line):
            words = [word for word in line.split() if word.partition("=")[0] not in keys]
            return " ".join(words + (given.split() if option == "--args" else []))

        def edit(path, pattern, replacement):
            self.tree.write(path, re.sub(f"(?m)^{pattern}", replacement, self.read(path)))

        for name in self.menu():
            edit(
                f"{self.entries_folder}/{name}.conf",
                r"options (?!\$kernelopts)(.*)",
                lambda it: f"options {edited(it[1])}",
            )
        if "kernelopts" in self.variables:
            self.variables["kernelopts"] = edited(self.variables["kernelopts"])
            self.save_environment()
        edit("/etc/kernel/cmdline", ".+", lambda it: edited(it[0]))
        line = edited(re.search('GRUB_CMDLINE_LINUX="(.*)"', self.read("/etc/default/grub"))[1])
        edit("/etc/default/grub", "GRUB_CMDLINE_LINUX.*", f'GRUB_CMDLINE_LINUX="{line}"')  # Any name that starts so.
        return b""

    def command_line(self, once=None):
        """With no saved entry, GRUB boots the first."""
        name = once or self.variables.get("saved_entry") or self.menu()[0]
        line = re.search("options (.*)", self.read(f"{self.entries_folder}/{name}.conf"))[1]
        return re.sub(r"\$(\w+)", lambda name: self.variables.get(name[1], ""), line).strip()


class RedHat8(RedHat):
    """Its entries name a variable of GRUB's environment, and grubby edits that in their place."""

    def options(self):
        self.variables["kernelopts"] = self.line
        self.save_environment()
        return "$kernelopts $tuned_params"


class RedHat8OnUefi(RedHat8):
    folder = "/boot/efi/EFI/redhat"

    def __init__(self, tree, arguments="quiet"):
        super().__init__(tree.write("/sys/firmware/efi/fw_platform_size", "64"), arguments)
