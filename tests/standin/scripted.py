"""An intercept for the stand-in: pull request timelines that exist only after a script has run."""

import json
import re

from selectolax.lexbor import LexborHTMLParser

from .messages import Reply

_TIMELINE = """
const timeline = document.querySelector('.js-discussion');
fetch(location.pathname + '/rows').then(answer => answer.json()).then(({html}) => {
    timeline.innerHTML = html;
    for (const thread of document.querySelectorAll('[data-deferred-content-url]'))
        fetch(thread.dataset.deferredContentUrl).catch(() => {});
});
"""
PRESSES = """
document.addEventListener('submit', async event => {
    event.preventDefault();
    const form = event.target;
    const answer = await fetch(form.action, {headers: {'X-Requested-With': 'XMLHttpRequest'}});
    form.outerHTML = answer.ok ? await answer.text() : '';
});
"""


class Scripted:
    """`extra` maps a number to more markup for its page. "Load more" answers the script alone."""

    def __init__(self, extra=None):
        self.extra = extra or {}
        self._rows = {}

    def __call__(self, request, respond):
        if request.route == "/assets/app.js":
            return Reply(headers={"Content-Type": "text/javascript"}, body=_TIMELINE + PRESSES)
        if request.route in self._rows:
            return Reply(body=json.dumps({"html": self._rows[request.route]}))
        if "timeline_more_items" in request.route and "X-Requested-With" not in request.headers:
            return Reply(body="{}")
        reply = respond()
        match = re.fullmatch(r"/[^/]+/[^/]+/pull/(\d+)", request.route)
        if not match or reply.status != 200:
            return reply
        tree = LexborHTMLParser(reply.body)
        timeline = tree.css_first(".js-discussion")
        self._rows[f"{request.route}/rows"] = timeline.inner_html
        timeline.inner_html = ""
        tail = f'<script src="/assets/app.js"></script>{self.extra.get(int(match[1]), "")}</body>'
        return Reply(body=tree.html.replace("</body>", tail))
