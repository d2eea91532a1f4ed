"""For `scrapyd-deploy`, which builds an egg. The package itself is described in pyproject.toml."""

from tempfile import TemporaryDirectory

from setuptools import setup
from setuptools.command.bdist_egg import bdist_egg


class ScrapydEgg(bdist_egg):
    """Only the egg gets the `scrapy` entry point, so an installed copy claims no project."""

    def initialize_options(self) -> None:
        super().initialize_options()
        package = self.distribution
        package.packages = [*package.packages, "prcrawl_egg"]
        package.package_dir = {**(package.package_dir or {}), "prcrawl_egg": "deploy/prcrawl_egg"}
        package.entry_points = {"scrapy": ["settings = prcrawl_egg.settings"]}


# setuptools packs whatever an earlier build left in its folder, such as the egg's own package,
# which once installed would hide every later egg, or a module that has since been removed.
with TemporaryDirectory() as folder:
    setup(cmdclass={"bdist_egg": ScrapydEgg}, options={"build": {"build_base": folder}})
