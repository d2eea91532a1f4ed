"""What surrounds every page, and the pages that hold little else."""

import secrets
from html import escape
from urllib.parse import quote, urlsplit

from ..fakes import fake_sha
from .parts import UH_OH, icon

_PER_REQUEST = ("fetch-nonce", "request-id", "html-safe-nonce", "visitor-payload", "visitor-hmac")

_FOOTER = """<footer class="footer" role="contentinfo"><nav aria-label="Footer">
<a href="https://docs.github.com/site-policy/github-terms/github-terms-of-service">Terms</a>
<a href="https://www.githubstatus.com/">Status</a> <a href="https://docs.github.com/">Docs</a>
</nav></footer>
<div id="ajax-error-message" class="ajax-error-message flash flash-error" hidden>
Sorry, something went wrong.</div>
<template class="js-file-alert-template"><div class="flash flash-warn"><div class="flash-action">
<a href="{{ revealButtonHref }}" class="btn-sm btn">Show hidden characters</a>
</div></div></template>"""


def _document(site, request, title, meta, content):
    meta = {
        **{name: secrets.token_hex(16) for name in _PER_REQUEST},
        "viewport": "width=device-width",
        "user-login": "",
        "hostname": urlsplit(site.origin).netloc,
        "expected-hostname": urlsplit(site.origin).netloc,
        "og:site_name": "GitHub",
        "release": fake_sha("release"),
        "theme-color": "#1e2327",
        **meta,
    }
    tags = "\n".join(
        f'<meta {"property" if name.startswith("og:") else "name"}="{name}" '
        f'content="{escape(str(value))}">'
        for name, value in meta.items()
    )
    here = quote(site.origin + request.path, safe="")
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<title>{escape(title)} · GitHub</title>
{tags}
<meta http-equiv="x-pjax-version" content="{fake_sha("pjax")}">
</head><body class="logged-out env-production page-responsive">
<div class="logged-out env-production page-responsive">
<div class="position-relative header-wrapper js-header-wrapper">
<a href="#start-of-content" class="js-skip-to-content">Skip to content</a>
<react-partial partial-name="keyboard-shortcuts-dialog">
<script type="application/json" data-target="react-partial.embeddedData">{{"props":{{}}}}</script>
</react-partial>
<header class="HeaderMktg header-logged-out" role="banner">
<a href="/" aria-label="Homepage">{icon("mark-github")}</a>
<nav aria-label="Global"><a href="{site.origin}/features/actions">Actions</a>
<a href="{site.origin}/pricing">Pricing</a> <a href="https://github.blog">Blog</a></nav>
<a href="/login?return_to={here}">Sign in</a> <a href="/signup?source=header-repo">Sign up</a>
</header>
<div hidden class="js-stale-session-flash flash flash-warn"><a href="">Reload</a></div></div>
<div id="start-of-content" class="show-on-focus"></div>
<include-fragment class="js-notification-shelf-include-fragment">{UH_OH}</include-fragment>
<div class="application-main">{content}</div>
{_FOOTER}
</div></body></html>"""


def page(view, title, path, route_pattern, content, summary=None, meta=None):
    """A page of a repository."""
    repo, root = view.repo, view.root
    blurb = f"Contribute to {repo.name} development by creating an account on GitHub."
    summary = " ".join((summary or blurb).split())
    shared = {
        "title": title,
        "description": summary if len(summary) <= 200 else f"{summary[:197]}...",
        "image": f"https://opengraph.githubassets.com/{fake_sha(path)}{path}",
    }
    meta = {
        "route-pattern": route_pattern,
        "description": blurb,
        **{f"twitter:{name}": value for name, value in shared.items()},
        "twitter:site": "@github",
        "twitter:card": "summary_large_image",
        **{f"og:{name}": value for name, value in shared.items()},
        "og:type": "object",
        "og:url": view.site.origin + path,
        "octolytics-dimension-user_login": repo.owner,
        "octolytics-dimension-repository_id": repo.id,
        "octolytics-dimension-repository_nwo": repo.name,
        **(meta or {}),
    }
    issues = f'<a id="issues-tab" href="{root}/issues">Issues</a>' if repo.issues_enabled else ""
    main = f"""<main id="js-repo-pjax-container">
<div id="repository-container-header" class="hide-full-screen">
<span class="author" itemprop="author"><a rel="author" href="/{repo.owner}">{repo.owner}</a></span>
/ <strong itemprop="name"><a href="{root}">{repo.name.partition("/")[2]}</a></strong>
<nav aria-label="Repository" class="js-repo-nav"><a id="code-tab" href="{root}">Code</a> {issues}
<a id="pull-requests-tab" href="{root}/pulls">Pull requests</a>
<a id="insights-tab" href="{root}/pulse">Insights</a></nav></div>
<turbo-frame id="repo-content-turbo-frame">
<div id="repo-content-pjax-container" class="repository-content">{content}</div>
</turbo-frame></main>"""
    return _document(view.site, view.request, title, meta, main)


def home(view):
    readme = f'<article class="markdown-body"><h1>{view.repo.name}</h1></article>'
    return page(view, f"GitHub - {view.repo.name}", view.root, "/:user_id/:repository", readme)


def discussion(view, number):
    return page(
        view,
        f"A question · {view.repo.name} · Discussion #{number}",
        f"{view.root}/discussions/{number}",
        "/_view_fragments/Voltron::DiscussionsFragmentsController/show/:user_id/:repository"
        "/:discussion_number/discussion_layout(.:format)",
        '<div id="discussion_bucket"></div>',
    )


def not_found(site, request):
    content = '<main><img alt="404" width="271" height="249"></main>'
    return _document(site, request, "Page not found · GitHub", {}, content)
