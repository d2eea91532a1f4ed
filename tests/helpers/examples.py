"""Finds the examples in a page of the manual."""

import re
import shlex
import textwrap

from markdown_it import MarkdownIt

PROGRAMS = ("prcrawl", "scrapy")


def code_of(page):
    """Each code block and code span in order, as (language, text). A span's language is "span"."""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type in ("fence", "code_block"):
            yield token.info, textwrap.dedent(token.content)
        for child in token.children or ():
            if child.type == "code_inline":
                yield "span", child.content


def examples_of(page):
    """Each Python block as ("python", code), and each of our commands as ("command", line)."""
    for language, text in code_of(page):
        if language == "python":
            yield "python", text
        # A span without a repository only mentions a command.
        elif language != "span" or re.search(r"OWNER/NAME|NVIDIA/", text):
            for line in re.split(r"\n|&&", text.replace("\\\n", " ")):
                line = line.strip().removeprefix("$ ").removeprefix(".venv/bin/")
                if line.partition(" ")[0] in PROGRAMS and " " in line:
                    yield "command", line


def words_of(line):
    """The words that a shell would pass, without a comment or a redirection."""
    return shlex.split(re.split(r"\s+(?:# |> |\| )", line)[0])
