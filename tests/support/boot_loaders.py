"""GRUB in a tree. Debian's settings are run by a real shell; the commands around them are stand-ins."""

import re
import subprocess

from support.low_latency import PageKernel, set_pages

KERNEL = "vmlinuz-6.12.48"
MENU_HEAD = """if [ "${next_entry}" ] ; then
   set default="${next_entry}"
fi
"""
MENU_TAIL = "if [ -f  $prefix/custom.cfg ]; then\n  source $prefix/custom.cfg\nfi\n"


def menu_entry(kernel, arguments, margin=""):
    lines = ["recordfail", "savedefault", "if [ x$grub_platform = xxen ]; then insmod xzio; fi"]
    lines += [f"linux\t/boot/{kernel} root=UUID=1f ro {arguments}", f"initrd\t/boot/initrd.img-{kernel[8:]}"]
    body = "".join(f"{margin}\t{line}\n" for line in lines)
    return f"{margin}menuentry 'Linux' --class os $menuentry_id_option 'gnulinux-1f' {{\n{body}{margin}}}\n"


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

    def __init__(self, tree, arguments="quiet"):
        super().__init__(tree)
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
        older = menu_entry(KERNEL, line, "\t") + menu_entry(KERNEL, "single", "\t")
        entries = f"{menu_entry('vmlinuz-6.12.57', line)}submenu 'Advanced options' {{\n{older}}}\n"
        self.tree.write("/boot/grub/grub.cfg", MENU_HEAD + entries + MENU_TAIL)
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
    entry = "/boot/loader/entries/4c9a-6.12.48.conf"

    def __init__(self, tree, arguments="quiet"):
        super().__init__(tree)
        tree.write("/usr/sbin/grubby").write("/boot/grub2/grub.cfg", f"{MENU_HEAD}blscfg\n")
        fields = f"version 6.12.48\nlinux /{KERNEL}\ninitrd /initramfs-6.12.48.img $tuned_initrd\n"
        tree.write(self.entry, f"title Linux\n{fields}options root=UUID=1f ro {arguments}\nid rhel-6.12.48\n")
        self.reboot()

    def answer(self, command):
        if command[0] != "grubby":
            return super().answer(command)
        option, _, given = command[2].partition("=")
        keys = {word.partition("=")[0] for word in given.split()}
        words = [word for word in self.command_line().split() if word.partition("=")[0] not in keys]
        self.set_options(" ".join(words + (given.split() if option == "--args" else [])))
        return b""

    def set_options(self, line):
        self.tree.write(self.entry, re.sub("options .*", f"options {line}", self.read(self.entry)))

    def command_line(self, once=None):
        line = re.search("options (.*)", self.read(f"/boot/loader/entries/{once}.conf" if once else self.entry))[1]
        return re.sub(r"\$(\w+)", lambda name: self.variables.get(name[1], ""), line).strip()


class RedHat8(RedHat):
    """Its entries name a variable of GRUB's environment, and grubby edits that in their place."""

    def __init__(self, tree, arguments="quiet"):
        super().__init__(tree, arguments)
        self.set_options(self.command_line())
        super().set_options("$kernelopts $tuned_params")

    def set_options(self, line):
        self.variables["kernelopts"] = line
        self.save_environment()
