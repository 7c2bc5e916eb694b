# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The type of every top-level KubeletConfiguration key. The kubelet refuses a file in which one has another."""

from __future__ import annotations

import re
from collections.abc import Callable

_DURATION = re.compile(r"[-+]?(?:0|(?:(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:ns|us|µs|μs|ms|s|m|h))+)")


def _is(*kinds: type) -> Callable[[object], bool]:
    return lambda value: type(value) in kinds


def _all_are(container: type, kind: type) -> Callable[[object], bool]:
    def fits(value: object) -> bool:
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return isinstance(value, container) and all(item is None or isinstance(item, kind) for item in items)

    return fits


def is_duration(value: object) -> bool:
    return isinstance(value, str) and _DURATION.fullmatch(value) is not None


# Each type in words, its test, and its keys.
_TYPES: tuple[tuple[str, Callable[[object], bool], str], ...] = (
    (
        "text, quoted if it looks like a number",
        _is(str),
        """address apiVersion cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy
        containerLogMaxSize containerRuntimeEndpoint contentType cpuManagerPolicy hairpinMode healthzBindAddress
        imagePullCredentialsVerificationPolicy imageServiceEndpoint kind kubeReservedCgroup kubeletCgroups
        memoryManagerPolicy memoryReservationPolicy podCIDR podLogsDir providerID reservedSystemCPUs resolvConf
        showHiddenMetricsForVersion staticPodPath staticPodURL systemCgroups systemReservedCgroup tlsCertFile
        tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope volumePluginDir""",
    ),
    (
        "true or false, unquoted",
        _is(bool),
        """cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
        enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery
        failCgroupV1 failSwapOn kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains
        mergeDefaultEvictionSettings protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault
        serializeImagePulls serverTLSBootstrap singleProcessOOMKill""",
    ),
    (
        "a whole number, unquoted",
        _is(int),
        """containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort
        imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst
        kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj
        podPidsLimit podsPerCore port readOnlyPort registryBurst registryPullQPS""",
    ),
    ("a number, unquoted", _is(int, float), "memoryThrottlingFactor"),
    (
        "a duration, like 10s",
        is_duration,
        """containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod evictionPressureTransitionPeriod
        fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency
        nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
        streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod""",
    ),
    (
        "a list of texts",
        _all_are(list, str),
        "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist tlsCipherSuites",
    ),
    ("a list of maps", _all_are(list, dict), "registerWithTaints reservedMemory shutdownGracePeriodByPodPriority"),
    ("a list", _is(list), "tlsCurvePreferences"),
    (
        "a map of texts, with numbers, true and false quoted",
        _all_are(dict, str),
        """cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod kubeReserved
        qosReserved systemReserved topologyManagerPolicyOptions""",
    ),
    ("a map of true or false, unquoted", _all_are(dict, bool), "featureGates"),
    (
        "a map",
        _is(dict),
        "authentication authorization crashLoopBackOff logging memorySwap staticPodURLHeader tracing userNamespaces",
    ),
)
_BY_KEY = {key: (words, fits) for words, fits, keys in _TYPES for key in keys.split()}
KNOWN_KEYS = frozenset(_BY_KEY)


def expected_type(key: str, value: object) -> str | None:
    """The type that a key needs, if `value` is not of it."""
    if value is None or key not in _BY_KEY:
        return None
    words, fits = _BY_KEY[key]
    return None if fits(value) else words
