"""The peer of the `operations` row. Each line of input names some work, and is answered with its time in seconds."""

import sys
import time

import torch

length = int(sys.argv[1])
keys = {}
for line in sys.stdin:
    operation, type_name = line.split()
    dtype = getattr(torch, type_name)
    if dtype not in keys and dtype.is_floating_point:
        keys[dtype] = torch.rand(length, dtype=dtype, device="cuda")
    elif dtype not in keys:
        limits = torch.iinfo(dtype)
        keys[dtype] = torch.randint(limits.min, limits.max, (length,), dtype=dtype, device="cuda")
    x = keys[dtype]
    out = torch.empty_like(x)
    torch.cuda.synchronize()
    start = time.perf_counter()
    if operation == "scan":
        torch.cumsum(x, 0, dtype=dtype, out=out)
    else:
        torch.sort(x, stable=True)
    torch.cuda.synchronize()
    print(time.perf_counter() - start, flush=True)
