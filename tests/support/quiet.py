"""A host whose steps of one concern are planned and run on a tree, as converge, the boot service and reset do."""

from ansible_collections.coresplit.aio.plugins.module_utils._agent.boot import apply_recorded
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.power import module as cpu_power
from ansible_collections.coresplit.aio.plugins.module_utils._engine import info, reset, state
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock

from support.low_latency import call

BOOT_ID = "/proc/sys/kernel/random/boot_id"
CPUS = "/sys/devices/system/cpu"
_MODULES = {"cpu_power": cpu_power.run, "cpu_split_state": state.run}

# What cpufreq shows on real machines: a Xeon, an Opteron, NVIDIA's GB10, and an Arm board whose two CPUs share a clock.
INTEL = {
    "scaling_driver": "intel_pstate",
    "scaling_available_governors": "performance powersave",
    "scaling_governor": "powersave",
    "energy_performance_available_preferences": "default performance balance_performance balance_power power ",
    "energy_performance_preference": "balance_performance",
    "range": (1000000, 4000000),
}
AMD = {
    "scaling_driver": "powernow-k8",
    "scaling_available_governors": "conservative ondemand userspace powersave performance ",
    "scaling_governor": "performance",
    "scaling_available_frequencies": "1700000 1300000 1100000 1000000 800000 ",
    "range": (800000, 1700000),
}
ARM = {
    "scaling_driver": "cppc_cpufreq",
    "scaling_available_governors": "conservative ondemand userspace powersave performance schedutil ",
    "scaling_governor": "performance",
    "range": (338000, 2808000),
}
BOARD = {
    "scaling_driver": "cpufreq-dt",
    "scaling_available_governors": "conservative ondemand userspace powersave performance schedutil",
    "scaling_governor": "schedutil",
    "scaling_available_frequencies": "375000 750000 937500 1125000 1312500 1500000",
    "range": (375000, 1500000),
}


def power_files(tree, driver, count=8, sharing=1):
    for cpu in range(count):
        tree.write(f"{CPUS}/cpu{cpu}/power/pm_qos_resume_latency_us", "0\n")
        if driver:
            first, values = cpu - cpu % sharing, dict(driver)
            for end, khz in zip(("min", "max"), values.pop("range")):
                values[f"cpuinfo_{end}_freq"] = values[f"scaling_{end}_freq"] = khz
            values["affected_cpus"] = " ".join(map(str, range(first, first + sharing)))
            for name, value in values.items():
                tree.write(f"{CPUS}/cpufreq/policy{first}/{name}", f"{value}\n")
            if not (link := tree.path(f"{CPUS}/cpu{cpu}/cpufreq")).is_symlink():
                link.symlink_to(f"../cpufreq/policy{first}")
    return tree


class QuietHost:
    def __init__(self, tree, machine, monkeypatch):
        tree.cpus().memory().cgroup("/init.scope", {"cpuset.cpus": "0-1"}).process(1, "systemd", "0-1", "/init.scope")
        self.tree, self.machine = tree.write(BOOT_ID, "first\n"), machine
        monkeypatch.setattr(info, "open_root", lambda root: machine)

    def info(self, **options):
        result, _ = call(info.run, self.machine, {"platform_cpus": "0-1", "manage": ["irqs"], **options}, check=True)
        return {**result, "findings": {each["id"]: each for each in result["findings"]}}

    def steps(self, **options):
        return {step["stage"]: step for step in self.info(**options)["steps"]}

    def converge(self, **options):
        for step in self.steps(**options).values():
            if step["module"] in _MODULES:
                call(_MODULES[step["module"]], self.machine, step["args"])

    def run_boot_service(self):
        return apply_recorded(self.machine, lock.stamp(self.machine))

    def reset(self, **params):
        return call(reset.run, self.machine, params)[1].warnings

    def run_tuned(self, **profiles):
        """The first is the active one."""
        self.tree.process(600, "tuned", "0-1", "/system.slice/tuned.service")
        self.tree.write("/etc/tuned/active_profile", f"{next(iter(profiles))}\n")
        for name, text in profiles.items():
            self.tree.write(f"/etc/tuned/profiles/{name}/tuned.conf", text)
