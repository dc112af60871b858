"""Builds the extensions. None links torch, so one build serves every torch version."""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NANOBIND = Path(nanobind.include_dir()).parent
HEADERS = sorted(str(path) for path in Path("csrc").rglob("*.h"))

# Without contraction no multiply-add is fused, so lengths are the same bits everywhere.
CXX_FLAGS = [
    *["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno"],
    *["-fno-strict-aliasing", "-Wno-psabi", "-DNDEBUG"],
]

# One module for each instruction set. The package imports the widest that the processor runs.
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64" and sys.platform != "darwin":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mpopcnt"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mpopcnt"]


def extension(name: str, folder: str, flags: list[str]) -> Extension:
    return Extension(
        f"torch_geodesic._native.{name}",
        sorted(str(path) for path in Path("csrc", folder).glob("*.cpp")),
        depends=HEADERS,
        extra_compile_args=[*flags, f"-DGEODESIC_MODULE={name}"],
        language="c++",
    )


class BuildExtensions(build_ext):
    """Compiles all files of all extensions in parallel, and nanobind once for them all."""

    def build_extensions(self) -> None:
        openmp = ["-fopenmp"] if self.accepts("-fopenmp") else []
        with ThreadPoolExecutor(int(os.environ.get("MAX_JOBS", os.cpu_count() or 1))) as pool:
            runtime = pool.submit(self.compile, str(NANOBIND / "src/nb_combined.cpp"), "nanobind", [])
            jobs = {
                ext.name: [
                    pool.submit(self.compile, source, ext.name, [*ext.extra_compile_args, *openmp])
                    for source in ext.sources
                ]
                for ext in self.extensions
            }
            for ext in self.extensions:
                self.compiler.link_shared_object(
                    [job.result() for job in [*jobs[ext.name], runtime]],
                    self.get_ext_fullpath(ext.name),
                    extra_postargs=[*openmp, *ext.extra_link_args],
                    target_lang="c++",
                )

    def compile(self, source: str, folder: str, flags: list[str]) -> str:
        includes = [NANOBIND / "include", NANOBIND / "ext/robin_map/include"]
        (output,) = self.compiler.compile(
            [source],
            output_dir=str(Path(self.build_temp, folder)),
            include_dirs=[*map(str, includes), sysconfig.get_path("include")],
            extra_postargs=[*CXX_FLAGS, *flags],
        )
        return output

    def accepts(self, flag: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text("#include <omp.h>\nint main() { return omp_get_thread_num(); }\n")
            command = [*self.compiler.compiler_cxx, flag, source, "-o", Path(folder, "probe")]
            return subprocess.run(command, capture_output=True).returncode == 0


setup(
    ext_modules=[extension(f"_cpu_{name}", "cpu", flags) for name, flags in INSTRUCTION_SETS.items()],
    cmdclass={"build_ext": BuildExtensions},
)
