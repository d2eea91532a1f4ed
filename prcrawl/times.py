"""Times as the records write them, and durations as people say them."""

from datetime import UTC, datetime, timedelta


def stamp(moment: datetime) -> str:
    """Format a time in UTC to the second, such as `2025-04-03T12:00:00Z`."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def now() -> str:
    return stamp(datetime.now(UTC))


def shifted(time: str, by: timedelta) -> str:
    return stamp(datetime.fromisoformat(time) + by)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h"
