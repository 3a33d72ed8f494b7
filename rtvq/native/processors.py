"""Baselines: sets of instructions that whole generations of processors share."""

import platform

_ADDED = {  # by each level of the x86-64 psABI, in LLVM's words
    "x86-64": "sse2",
    "x86-64-v2": "cx16 sahf popcnt sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512f avx512bw avx512cd avx512dq avx512vl",
}


def baselines(architecture: str = "") -> dict[str, str]:
    """The least first, with what each adds. The architecture is this machine's by default."""
    return (
        _ADDED
        if (architecture or platform.machine()).lower() in ("x86_64", "amd64")
        else {"generic": ""}
    )


def runnable_baselines(features: str) -> list[str]:
    """The best first, for a processor with these features, as in "+avx,-avx2"."""
    present, found = set(features.split(",")), list[str]()
    for name, added in baselines().items():
        if not {f"+{feature}" for feature in added.split()} <= present:
            break
        found.insert(0, name)
    return found
