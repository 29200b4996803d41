"""The networks that give an output for each node, by the names that recipes know them by."""

from gcnkit.nn import networks, relatives

NETWORKS: dict[str, type[networks.Network]] = {
    "gcn": networks.GCN,
    "sgc": networks.SGC,
    "appnp": networks.APPNP,
    "grand": networks.GRAND,
    "gcnii": networks.GCNII,
    "residual_gcn": networks.ResidualGCN,
    "planetoid": networks.Planetoid,
    "gat": relatives.GAT,
    "ggnn": relatives.GGNN,
    "mpnn": relatives.MPNN,
}
