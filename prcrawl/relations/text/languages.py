"""Backports and reverts in languages other than English.

The checks for negation know English alone. So each pattern here spans a whole clause and allows
only the words that it lists, and a clause with any other word states nothing.
"""

from prcrawl.relations.text.phrases import BACKPORT, BLANK, REFERENCE

_S = r" {0,3}+"
_START = rf"(?<![^\n ])(?:(?<! )|(?<=[.!\]] )|(?<=\n- )|(?<=^- )){_S}"
_END = rf"(?={_S}(?:[.!:](?!\w)|\n|\Z|\(#))"
_BRANCH = rf"[\w./{BLANK}\"-]{{1,100}}(?<!\.)"
_AND = r"(?:[,&]|und|et|y|e|en|i|и|と|および|及び|和|与|與|及|및|와|과)"
_TARGETS = (
    rf"(?:(?:pr|commit){_S})?(?P<targets>{REFERENCE}(?:{_S}{_AND}{_S}{REFERENCE}){{0,50}}+){_S}"
)

# Latin and Cyrillic scripts put the keyword first. `(?u:` makes their letters ignore case.
_THIS_IS = (
    r"(?u:(?:dies(?:er)?|das|ist|ein|der|ceci|c['’]est|cette|ce|est|un|le|est[eao]|es|el|isto|é|um"
    r"|o|questo|è|il|dit|is|een|это|этот|pr|manueller|ручной) ){0,5}"
)
_OF = (
    r"(?u:(?:von|vom|des|aus|de|du|del|do|da|di|della|van|z|av|af|из|для|от|la|el|le|o|a"
    r"|коммита?|изменени[йя]) ){0,2}"
)
_ONTO = (
    r"(?u:(?:nach|auf|für|in|vers|sur|pour|dans|a|al|en|para|na|no|em|su|per|naar|do|в|на|для) "
    r"(?:(?:den|la|a|o|branch|branche|rama|ramo|ветку|ветки) ){0,2})"
)
_BACKPORT_FIRST = (
    rf"(?u:{BACKPORT}|r[üu]e?ckport(?:ierung)?|r[ée]troport(?:age|e|ación|ação)?|portage"
    r"|б[эе]кпорт|перенос|черри-?пик)"
)
_REVERT_FIRST = (
    r"(?u:revert|rücknahme|annul(?:e|er|ation|la)|revierte|revertir|reversión|reverte|reversão"
    r"|deshace|desfaz|откат(?:ывает|ить)?|отмена|отменяет|реверт)"
)

# Japanese, Korean and Chinese name the target first, or put no space after the keyword.
_SUBJECT = (
    rf"(?:(?:これは|この{_S}pr{_S}は|本{_S}pr{_S}は?|此{_S}pr|这是|這是|이{_S}pr{_S}은),?{_S})?"
)
_PLACE = (
    rf"(?:{_BRANCH}{_S}(?:ブランチ|브랜치)?{_S}(?:への|向け[のに]?|用の?|へ|に|으로|로|에),?{_S})?"
)
_TO = rf"(?:{_S}(?:到|至){_S}{_BRANCH}{_S}(?:分支|版本)?)?"
_DONE = r"(?:です|します|しました|する|した|입니다|합니다|했습니다|함)?"
_BACKPORT_CJK = (
    rf"(?:{BACKPORT}|バックポート|チェリーピック|백포트|백포팅|체리픽"
    r"|(?:向后|向後|反向)?移植|回合|回移|回迁)"
)
_REVERT_CJK = (
    r"(?:revert|リバート|取り消し(?:ます)?|取り消す|差し戻し(?:ます)?|差し戻す|되돌립니다|되돌리기|되돌림"
    r"|리버트|롤백|回滚|回滾|回退|撤销|撤銷|还原|還原)"
)


def _clauses(first: str, cjk: str) -> tuple[str, ...]:
    return (
        rf"{_START}{_THIS_IS}{first} ?:? {_OF}{_TARGETS}(?:{_ONTO}{_BRANCH})?{_END}",
        rf"{_START}{_SUBJECT}{_PLACE}(?:[将將把]{_S})?{_TARGETS}(?:[のを的의을를]{_S})?{_PLACE}"
        rf"{cjk}{_TO}{_S}{_DONE}{_END}",
        rf"{_START}{_SUBJECT}{cjk}{_S}(?:自|了|元)?:?{_S}{_TARGETS}{_TO}{_END}",
    )


BACKPORT_CLAUSES = _clauses(_BACKPORT_FIRST, _BACKPORT_CJK)
REVERT_CLAUSES = (
    *_clauses(_REVERT_FIRST, _REVERT_CJK),
    rf"{_START}{_THIS_IS}macht {_TARGETS}rückgängig{_END}",
)
BACKPORT_WORDS = rf"{_BACKPORT_FIRST}|{_BACKPORT_CJK}"
REVERT_WORDS = rf"{_REVERT_FIRST}|{_REVERT_CJK}|rückgängig"
