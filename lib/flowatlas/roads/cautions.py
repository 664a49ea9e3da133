"""What a user should hear about a network, or about how well trips fitted it."""

from collections.abc import Iterator, Mapping

from flowatlas.roads.network import Network


def describe(network: Network) -> str:
    """The size of a network and its faults, in words."""
    faults = [f"{name.replace('_', ' ')} {count:,}" for name, count in network.faults.items() if count]
    size = f"{len(network.edge_ids):,} directed edges and {network.is_junction.sum():,} junctions"
    return f"The roads have {size}. Faults: {', '.join(faults) or 'none'}."


def cautions(network: Network, statuses: Mapping[str, int]) -> Iterator[str]:
    """Signs that the roads were misread, or are not those that the trips drove on."""
    if 2 * network.faults.get("edges_with_no_way_back", 0) > len(network.edge_ids):
        yield (
            "Most edges lead where there is no way back, as if two-way roads were listed in one direction. "
            "If so, add --set match.two_way=true."
        )
    if lost := network.faults.get("rows_without_a_line"):
        yield f"{lost:,} rows of the roads have no line that can be read, and are left out."
    if mostly_unmatched(statuses):
        lon, lat = network.graph.points[["lon", "lat"]][len(network.graph.points) // 2]
        yield (
            f"{statuses['unmatched']:,} of {sum(statuses.values()):,} trips follow none of the roads, "
            f"which lie around longitude {lon:.2f}, latitude {lat:.2f}. Check --roads and --crs."
        )


def mostly_unmatched(statuses: Mapping[str, int]) -> bool:
    """Whether most trips that have fixes were not matched at all."""
    return statuses["unmatched"] > statuses["matched"] + statuses["partial"]
