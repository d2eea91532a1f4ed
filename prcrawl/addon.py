"""The add-on that installs prcrawl's components and defaults beneath a user's own settings."""

from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.misc import load_object

from prcrawl import settings as defaults
from prcrawl.errors import BadArgumentError
from prcrawl.redaction import hide_secrets

# Scrapy replaces a whole dict when a user sets one of these, so the add-on merges them by key.
_MERGED = frozenset(
    {
        "ADDONS",
        "DOWNLOADER_MIDDLEWARES",
        "DOWNLOAD_HANDLERS",
        "EXTENSIONS",
        "ITEM_PIPELINES",
        "SPIDER_MIDDLEWARES",
    }
)
_PRIORITY = SETTINGS_PRIORITIES["addon"]


class Addon:
    def update_settings(self, settings: BaseSettings) -> None:
        """Add what `prcrawl.settings` defines and `settings` lacks. It is safe to repeat."""
        for name in filter(str.isupper, vars(defaults)):
            default, priority = getattr(defaults, name), settings.getpriority(name) or 0
            if name in _MERGED:
                merged = _merge(default, settings.getdict(name))
                settings.set(name, merged, max(priority, _PRIORITY))
            elif priority < _PRIORITY:
                settings.set(name, default, _PRIORITY)
        # Scrapy imports even a disabled middleware, and this one brings in a whole HTTP client.
        base = dict(default_settings.DOWNLOADER_MIDDLEWARES_BASE)
        if not settings.getbool("COOKIES_ENABLED"):
            del base["scrapy.downloadermiddlewares.cookies.CookiesMiddleware"]
        settings.set("DOWNLOADER_MIDDLEWARES_BASE", base, _PRIORITY)
        hide_secrets(settings)


def _merge(ours: dict[Any, Any], theirs: dict[Any, Any]) -> dict[Any, Any]:
    """The user's entry wins, whether it names a component by its path or by its class."""
    named = set(map(_path, theirs))
    return {key: value for key, value in ours.items() if _path(key) not in named} | theirs


def _path(component: Any) -> str:
    if isinstance(component, str):
        return component
    return f"{component.__module__}.{component.__qualname__}"


def count_enabled(settings: BaseSettings, name: str, kind: type | tuple[type, ...]) -> int:
    """Count the components in the setting `name` that are of this class or a subclass."""
    enabled = enabled_components(settings, name)
    return sum(isinstance(found, type) and issubclass(found, kind) for found in enabled)


def enabled_components(settings: BaseSettings, name: str) -> list[Any]:
    components = _merge(settings.getdict(f"{name}_BASE"), settings.getdict(name))
    try:
        return [load_object(key) for key, order in components.items() if order is not None]
    except (ImportError, NameError, ValueError) as error:
        raise BadArgumentError(f"{name} names a class that cannot be loaded: {error}") from None
