"""What one response is about."""

from dataclasses import dataclass
from typing import Any

from ..messages import Request
from ..repo import Repo


@dataclass
class View:
    site: Any
    request: Request
    repo: Repo
    item: dict | None = None

    @property
    def root(self):
        return f"/{self.repo.name}"

    @property
    def path(self):
        return self.path_of(self.item)

    @property
    def is_react(self):
        return self.site.header == "react"

    def path_of(self, item):
        folder = "pull" if item["type"] == "pull" else "issues"
        return f"/{item.get('repo', self.repo.name)}/{folder}/{item['number']}"

    def url_of(self, item):
        return self.site.origin + self.path_of(item)
