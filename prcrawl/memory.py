"""Sets the process up for parsing one large page after another."""

import gc

_LARGER_THAN_A_PAGES_TREE = 16 * 1024 * 1024


def prepare_for_large_pages() -> None:
    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise it
    # returns each page's memory to the system and faults it in again, which doubles parsing time.
    bytes(_LARGER_THAN_A_PAGES_TREE)
    # What start-up made lives to the end, so the collector need not look at it again.
    gc.freeze()
