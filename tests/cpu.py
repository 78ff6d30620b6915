"""The frozen runs need the same kernels everywhere: AVX-512 moves a solver's result by 1%."""

import os
import platform

if platform.machine().lower() in ("x86_64", "amd64"):
    os.environ.setdefault("ATEN_CPU_CAPABILITY", "avx2")
