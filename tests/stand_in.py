"""A stand-in for a GPU. Its tensors live in host memory, but claim another device.

As on a card, they refuse to mix with CPU tensors or to turn into arrays, and the Triton kernels
serve them, here in Triton's interpreter. So it finds misplaced data, and says nothing of CUDA.
"""

from contextlib import contextmanager

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from gcnkit.sparse import backends, devices, replay

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
_MAY_MIX = ("copy_", "index", "index_put_", "index_put", "_index_put_impl_")


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        tensor = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=DEVICE)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operation.overloadpacket.__name__
        given = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        remote = {id(t.held): t for t in given if isinstance(t, Remote)}
        target = kwargs.get("device") or (DEVICE if remote else CPU)
        if not remote and target != DEVICE:
            return operation(*args, **kwargs)
        local = [t for t in given if not isinstance(t, Remote) and t.dim()]
        if remote and local and (name not in _MAY_MIX or (name != "copy_" and args[0] is local[0])):
            raise RuntimeError(f"{operation} mixes devices.")
        kwargs |= {"device": CPU} if "device" in kwargs else {}
        args, kwargs = tree_map_only(Remote, lambda t: t.held, (args, kwargs))
        result = operation(*args, **kwargs)
        if target != DEVICE or (name == "copy_" and id(result) not in remote):
            return result
        is_in_place = operation._schema.is_mutable
        return tree_map_only(
            torch.Tensor, lambda t: remote[id(t)] if is_in_place else Remote(t), result
        )

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("A tensor on a GPU is no array.")
        with _disable_current_modes():
            return self.held.detach().numpy().copy()

    def tolist(self):
        return self.held.tolist()

    def __repr__(self):
        return f"Remote({self.held})"


class _Factories(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return Remote.__torch_dispatch__(operation, types, args, kwargs)


class _Uploads(TorchFunctionMode):
    """PyTorch skips the data of whatever goes to this device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            data = (
                args[0]
                if isinstance(args[0], torch.Tensor)
                else function(*args, **kwargs | {"device": CPU})
            )
            return data.to(DEVICE)
        if function is torch.Tensor.new_tensor:
            return torch.tensor(args[1], dtype=args[0].dtype).to(args[0].device)
        if function is torch.Tensor.__setitem__ and isinstance(args[2], bool | int | float):
            args = *args[:2], torch.tensor(args[2], dtype=args[0].dtype).to(args[0].device)
        return function(*args, **kwargs)


@contextmanager
def standing_in(monkeypatch):
    from gcnkit.sparse import gpu

    def launch(kernel, grid, *arguments, **constants):
        assert all(isinstance(a, Remote) for a in arguments if isinstance(a, torch.Tensor))
        with _disable_current_modes(), np.errstate(all="ignore"):
            held = tree_map(lambda a: a.held.detach() if isinstance(a, Remote) else a, arguments)
            real_launch(kernel, grid, *held, **constants)

    real_launch, resolve = gpu._launch, devices.resolve
    monkeypatch.setattr(gpu, "_launch", launch)
    monkeypatch.setattr(backends, "_gpu", lambda _: gpu)
    monkeypatch.setattr(
        devices, "resolve", lambda name: DEVICE if str(name) == "meta" else resolve(name)
    )
    monkeypatch.setattr(replay, "QUICK_SECONDS", 0)
    with _Uploads(), _Factories():
        yield DEVICE
