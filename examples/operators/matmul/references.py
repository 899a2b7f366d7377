"""What the kernels must compute, in float64 torch: fast enough on a GPU for the benchmark's sizes."""

import torch.nn.functional as F
from torch import Tensor

from benchmark.compare import Outputs


def _projection(x: Tensor, weight: Tensor) -> Tensor:
    return (x.double() @ weight.double().T).to(x.dtype).double()


def gated_mlp_fwd(x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor) -> Outputs:
    return ((F.silu(_projection(x, w_gate)) * _projection(x, w_up)) @ w_down.double().T,)


def gated_mlp_bwd(dout: Tensor, x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor) -> Outputs:
    gate, up, dout, x = _projection(x, w_gate), _projection(x, w_up), dout.double(), x.double()
    dhidden, sigmoid = dout @ w_down.double(), gate.sigmoid()
    dgate, dup = dhidden * up * sigmoid * (1 + gate * (1 - sigmoid)), dhidden * gate * sigmoid
    return dgate @ w_gate.double() + dup @ w_up.double(), dgate.T @ x, dup.T @ x, dout.T @ (gate * sigmoid * up)
