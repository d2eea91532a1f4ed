"""The plan's visits as API inquiries, as many in one as can be read safely together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from prcrawl.api.reading import BATCH_SIZES, read_refs
from prcrawl.plan.requests import Inquiry, Order, Visit


def as_inquiries(orders: Sequence[Order], origin: str) -> Iterator[Order]:
    alike: dict[tuple[str, str], list[Visit]] = defaultdict(list)
    for order in orders:
        if isinstance(order, Visit):
            alike[order.ref.kind, order.ref.repo].append(order)
        else:
            yield order
    for (kind, _), visits in alike.items():
        size = BATCH_SIZES[kind]
        for start in range(0, len(visits), size):
            batch = visits[start : start + size]
            yield Inquiry(read_refs([visit.ref for visit in batch], origin), batch)
