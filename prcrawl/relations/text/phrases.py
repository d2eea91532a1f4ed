"""Pieces of verbose patterns that several rules share."""

import re

from prcrawl.relations.text.markdown import BLANK
from prcrawl.relations.text.references import REFERENCE

# The patterns ignore case and white space, and `\w` and `\b` know only ASCII.
FLAGS = re.I | re.X | re.A

BACKPORT = r"(?:back[-\ ]?port|cherry[-\s]?pick)"
BRANCH = r"[\w][\w./+-]{0,99}(?<![./-])"
REVERT = r"(?:revert(?:s|ing)?|undo(?:es|ing)?|roll(?:s|ing)?[\s-]?back|back(?:s|ing)?[\s-]?out)"
RELAND = (
    r"(?:(?:re-?(?:land|commit|submit)|un-?revert)(?:s|t?ed|t?ing)?|re-?appl(?:y|ies|ied|ying)"
    r"|(?:re-?introduc|re-?instat|re-?merg|restor)(?:e[sd]?|ing)|re-?do(?:es)?|re-?adds?"
    r"|(?:bring|put|add)s?\ back|rolls?[\ -]?forward)"
)

# A space, or the line end of a wrapped message, but not the end of a paragraph.
GAP = r"(?:[\ \t]{1,9}+\n?+|\n)[\ \t]{0,9}+"
_NOUN = (
    rf"(?:(?:the|upstream|merge){GAP}){{0,2}}"
    rf"(?:(?:prs?|pull{GAP}requests?|commits?|change(?:set)?s?):?(?:{GAP})?)?"
)
_AND = rf"(?:,?{GAP}(?:and|&|\+|/){GAP}|[,/&+](?:{GAP})?|{GAP})"
# `#12 (abc1234)` names one change twice.
_ALIAS = (
    rf"(?:{GAP}(?:\((?:from{GAP})?{_NOUN}{REFERENCE}\)|(?:from|in|of){GAP}{_NOUN}{REFERENCE}))?"
)
TARGETS = rf"{_NOUN}(?P<targets>{REFERENCE}{_ALIAS}(?:{_AND}{_NOUN}{REFERENCE}{_ALIAS})*+)"
# A number with no `#` counts only where no noun can follow it.
BARE = (
    rf"(?:(?:prs?|pull{GAP}request){GAP}|(?=\d{{3}}))"
    r"(?P<bare>\d{1,6}+(?:(?:,|,?\ and)\ \d{3,6}+){0,50}+)"
    r"(?=[,:]\s|\)|\.?(?:\n|\Z)|\.\s|\ (?:to|into|on|for|from|and)\b|\ [(-])"
)
# Words that describe the change, up to its reference. Those that start a reason end them.
_REASON = rf"(?:to|as|so|because|since|due|which|that{GAP}(?:broke|caused?)|but|see|and)\b"
_WORD = rf"(?!{_REASON})[\w{BLANK}'’\"/().-]{{1,200}}+(?<!\.)"
DESCRIBED = rf"(?P<described>(?:{_WORD}{GAP}){{0,10}}?(?:in|from|of|by){GAP})"

# What is said of a change that was left out of a backport.
LEFT_OUT = (
    r"(?:skipped|dropped|excluded|omitted|deferred|postponed|rejected|declined|withdrawn|abandoned"
    r"|removed|reverted|superseded|pending|blocked|on\ hold|left\ (?:out|for|off)|held\ back"
    r"|(?:(?:not|never|cannot)|(?:ca|wo|is|was|are|were|do|does|did|could)n['’]?t)"
    r"(?:\ (?:yet|be|been|being))*+\ "
    rf"(?:{BACKPORT}(?:ed)?|included?|taken|picked|ported|needed|appl(?:y|ied|icable)|part\ of"
    r"|required|relevant|necessary|done|merged|ready|here|in\ this|yet)"
    r"|(?:will|to)\ (?:follow|come|be\ (?:done|backported|handled|picked)))\b"
)
