"""Several processes that each hold some of a graph's rows, on torch.distributed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from gcnkit.arrays import Array
from gcnkit.errors import InputError, LostRankError
from gcnkit.sparse.autograd import linear_map, propagate
from gcnkit.sparse.operator import Operator
from gcnkit.sparse.plan import Propagation


class Team:
    """All ranks must make the same calls in the same order."""

    def __init__(self, device: torch.device) -> None:
        if not (dist.is_available() and dist.is_initialized()):
            raise InputError("`distributed` needs torch.distributed.init_process_group() first.")
        self.rank, self.size, self.device = dist.get_rank(), dist.get_world_size(), device
        self.bytes_sent = 0

    def _call(self, collective: Callable[..., Any], *arguments: Any) -> None:
        try:
            collective(*arguments)
        except RuntimeError as error:
            raise LostRankError(
                f"Rank {self.rank} stopped, because another has died or fallen silent. Start the "
                "job again with --resume, to go on from its last checkpoint."
            ) from error

    def total(self, tensor: Tensor) -> Tensor:
        """Replace a tensor by its sum over the ranks."""
        self._call(dist.all_reduce, tensor)
        self.bytes_sent += 2 * tensor.nbytes * (self.size - 1) // self.size  # as a ring takes
        return tensor

    def each(self, numbers: Sequence[float]) -> Array:
        """Return every rank's numbers, a row for each."""
        table = torch.zeros(self.size, len(numbers), dtype=torch.float64)
        table[self.rank] = torch.tensor(numbers, dtype=torch.float64)
        return self.total(table.to(self.device)).numpy(force=True)

    def from_first(self, make: Callable[[], bytes]) -> bytes:
        """Return the bytes that rank 0 makes."""
        data = b"" if self.rank else make()
        if not (size := int(self.each([len(data)]).sum())):
            return b""
        buffer = torch.frombuffer(bytearray(data or size), dtype=torch.uint8).to(self.device)
        self._call(dist.broadcast, buffer, 0)
        self.bytes_sent += len(data) * (self.size - 1)
        return buffer.numpy(force=True).tobytes()

    def swap(self, rows: Tensor, sent: list[int], received: list[int], out: Tensor) -> Tensor:
        """Send consecutive rows to each rank in turn, and fill `out` with theirs."""
        self._call(dist.all_to_all_single, out, rows.contiguous(), received, sent)
        self.bytes_sent += rows.nbytes
        return out

    def joined(self, values: Tensor, places: Array, size: int) -> Tensor:
        """Return (runs, size, width), given each rank's own rows and their places."""
        whole = values.new_zeros(len(values), size, values.shape[2])
        return self.total(
            whole.index_copy_(1, torch.as_tensor(places, device=values.device), values)
        )


class Share:
    """One rank's nodes, and the boundary: other ranks' nodes that they hear, ordered by owner."""

    def __init__(self, team: Team, owners: Array, channels: Sequence[Propagation]) -> None:
        self.team, self.own = team, np.flatnonzero(owners == team.rank).astype(np.int32)
        heard = np.zeros(len(owners), np.bool_)
        for channel in channels:
            channel.mark_neighbours(self.own, heard)
        heard[self.own] = False
        boundary = np.flatnonzero(heard).astype(np.int32)
        boundary = boundary[np.argsort(owners[boundary], kind="stable")]
        self.nodes = np.append(self.own, boundary)
        self.position = np.full(len(owners), len(owners), np.int32)
        self.position[self.nodes] = np.arange(len(self.nodes))

        self._received = np.bincount(owners[boundary], minlength=team.size).tolist()
        self._sent = team.each(self._received)[:, team.rank].astype(int).tolist()
        asked = torch.as_tensor(boundary, device=team.device)
        wanted = team.swap(asked, self._received, self._sent, asked.new_empty(sum(self._sent)))
        self._picking = Operator.picking(self.position[wanted.numpy(force=True)], len(self.own))

    def among(self, nodes: Array) -> tuple[Array, Array]:
        """Return which of the nodes are this rank's own, and their rows here."""
        places = np.flatnonzero(self.position[nodes] < len(self.own))
        return places, self.position[nodes[places]].astype(np.int64)

    def operator(self, channel: Propagation) -> Operator:
        cut = channel.slice(self.nodes, self.position, len(self.own))
        parts = cut.indptr, cut.indices, cut.values, cut.n_columns, False, cut.degrees
        return _Swapping(*parts, cut.edge_features, share=self)

    def extended(self, x: Tensor) -> Tensor:
        """Return the rank's own rows, and then the boundary's."""
        out, n_own = x.new_empty(len(x), len(self.nodes), x.shape[2]), len(self.own)
        out[:, :n_own] = x
        with torch.no_grad():
            for rows, into in zip(propagate(self._picking, x), out, strict=True):
                self.team.swap(rows, self._sent, self._received, into[n_own:])
        return out

    def folded(self, slopes: Tensor) -> Tensor:
        """The adjoint of `extended`: the boundary's slopes go home, and are added there."""
        n_own = len(self.own)
        back = slopes.new_empty(len(slopes), sum(self._sent), slopes.shape[2])
        for rows, into in zip(slopes, back, strict=True):
            self.team.swap(rows[n_own:], self._received, self._sent, into)
        return propagate(self._picking.transposed, back, base=slopes)


@dataclass(frozen=True, eq=False)
class _Swapping(Operator):
    share: Share = field(kw_only=True)

    @property
    def n_inputs(self) -> int:
        return self.n_rows

    def completed(self, x: Tensor) -> Tensor:
        return linear_map(x, self.share.extended, self.share.folded)
