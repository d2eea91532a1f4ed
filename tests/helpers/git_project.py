"""A small project with a real repository, a release branch and tags."""

from tests.standin import GitRepo


def lines(word):
    return "".join(f"{word} line {number}\n" for number in range(8))


def project(folder, name="o/r"):
    """#1 came with 1.x, #2 was copied without a word, #3 by a pull request, and #5 is owed."""
    git = GitRepo(folder, name, default_branch="trunk")
    wanted = {"labels": ["backport 1.x"]}
    git.land(git.pull("Add the parser", {"parser.c": lines("parse")}, **wanted))
    git.tag("v1.0")
    git.branch("1.x")
    git.quiet = git.land(git.pull("Mend a leak", {"leak.c": lines("free")}, **wanted), "rebase")
    git.copy = git.cherry_pick(git.quiet, "1.x", message="Free the buffer")
    third = git.land(git.pull("Mend the cache", {"cache.c": lines("cache")}, **wanted), "squash")
    git.land(git.cherry_pick_pull(third, "1.x", x=True, title="Cache fix"), "squash")
    git.tag("v1.1", "1.x")
    git.owed = git.land(git.pull("Mend the lexer", {"lex.c": lines("lex")}, **wanted), "squash")
    git.tag("v2.0")
    git.pull("Try something", {"try.c": lines("try")})
    return git
