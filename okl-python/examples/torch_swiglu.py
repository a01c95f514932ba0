"""A PyTorch operation and its backward pass in OKL, checked against PyTorch's own.

SwiGLU is `silu(gate) * value`. Each direction is one kernel, which runs on whichever device the tensors are on.
"""

import functools

import torch
from torch.autograd.function import once_differentiable

import okl

SOURCE = """
real sigmoid(const real x) {
  return 1 / (1 + exp(-x));
}

@kernel void forward(const long n, const real *gate, const real *value, real *out) {
  for (long i = 0; i < n; ++i; @tile(256, @outer, @inner)) {
    out[i] = gate[i] * sigmoid(gate[i]) * value[i];
  }
}

@kernel void backward(const long n, const real *gate, const real *value, const real *out_gradient,
                      real *gate_gradient, real *value_gradient) {
  for (long i = 0; i < n; ++i; @tile(256, @outer, @inner)) {
    const real s = sigmoid(gate[i]);
    gate_gradient[i] = out_gradient[i] * value[i] * s * (1 + gate[i] * (1 - s));
    value_gradient[i] = out_gradient[i] * gate[i] * s;
  }
}
"""


@functools.cache
def open_device(device: torch.device) -> okl.Device:
    if device.type == "cpu":
        return okl.Device("OpenMP")
    return okl.Device({"mode": "HIP" if torch.version.hip else "CUDA", "device_id": device.index})


@functools.cache
def kernel(name: str, device: torch.device, dtype: torch.dtype) -> okl.Kernel:
    return open_device(device).build_kernel_from_text(SOURCE, name, defines={"real": dtype})


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(context, gate, value):
        if gate.shape != value.shape:
            raise ValueError(f"the shapes differ: {gate.shape} and {value.shape}")
        gate = gate.contiguous()
        value = value.contiguous()
        context.save_for_backward(gate, value)

        out = torch.empty_like(gate)
        kernel("forward", gate.device, gate.dtype)(gate.numel(), gate, value, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(context, out_gradient):
        gate, value = context.saved_tensors
        gate_gradient = torch.empty_like(gate)
        value_gradient = torch.empty_like(value)
        backward = kernel("backward", gate.device, gate.dtype)
        backward(gate.numel(), gate, value, out_gradient.contiguous(), gate_gradient, value_gradient)
        return gate_gradient, value_gradient


def results_and_gradients(operation, gate, value):
    out = operation(gate, value)
    return out, *torch.autograd.grad(out.square().sum(), [gate, value])


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)

    inputs = [torch.randn(64, 1000, device=device, requires_grad=True) for _ in range(2)]
    ours = results_and_gradients(SwiGLU.apply, *inputs)
    theirs = results_and_gradients(lambda gate, value: torch.nn.functional.silu(gate) * value, *inputs)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)

    # This compares the backward pass with finite differences.
    inputs = [torch.randn(3, 5, device=device, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    torch.autograd.gradcheck(SwiGLU.apply, inputs)
    print(f"on {device}, the results and gradients agree with PyTorch's")


if __name__ == "__main__":
    main()
