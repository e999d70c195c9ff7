"""Lists the words by which a column of notes is understood, in the larger European languages."""

import re

from clinical_scd2.readers.formats.units import CURRENCY, CURRENCY_HEADER


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


# In headers.
MARKED_AS_NOTE = re.compile(r"\(notes?\)$", re.IGNORECASE)
COUNTS_NO_MONEY = _words(
    r"#|no|nr|num|number|nummer|id|index|row|line|item|ticket|ref|po|order|invoice|code|cent(?:er|re)|account"
    r"|type|element|category|change request|year|fy|quarter|month|week|period|date|phase|version|priority|phone"
    r"|count|sites|patients|subjects|participants|enrol\w*|visits|days|weeks|months"
)
MONEY = _words(
    rf"amounts?|amt|budgets?|costs?|value|sum|money|funding|fees?|increase|decrease|delta|change(?! request)|adjustment"
    rf"|extra|\w*bedrag|\w*betrag|kosten|montant|importe?|importo|monto|valor|kwota|belopp|сумма|金额|金額|{CURRENCY}"
)
BACKGROUND = _words(
    r"current|present|old|previous|prior|last year|original|before|spent|info|huidige?|vorige?[rs]?"
    r"|oude?|alte[rs]?|bisherige?[rs]?|aktuelle?[rs]?|ancien|actuel|précédent|anterior|precedente"
)
OUTCOME = _words(r"after|(?P<total>total|balance)")  # these may as well head what is asked for
ABOUT_A_COLUMN = _words(r"date|since|comments?|notes?|remarks?|owner|holder|code|year|category")
CURRENCY_COLUMN = _words(CURRENCY_HEADER)
SIGN_COLUMN = _words(r"sign|direction|debit|credit|dr?/?cr?|\+ ?/? ?-|±|soll|s/h|vorzeichen|af|teken|sens|signo|segno")
APPROVAL_COLUMN = _words(
    r"approv\w*|authori[sz]\w*|decision|sign(?:ed)?[ -]?off|goedk\w*|goedgekeurd|akkoord|genehmig\w*|freigabe|approb\w*"
    r"|approuv\w*|aprob\w*|aprov\w*|^(?:apply|included?|valid|ok)\??$"
)
ONLY_APPROVAL = _words(r"(?:approval|approved|decision)(?:[ _]stat(?:us|e))?\??")
OTHER_APPROVAL = _words(r"level|required|needed|ethics?|ethical|irb|regulatory|fda|ema")
REJECTION_COLUMN = _words(r"(?:rejected|cancell?ed|withdrawn|void|excluded?|ignore|skip)\??")

# In cells.
_APPROVED = r"approved|goedgekeurd|genehmigt|freigegeben|approuvée?|apro[bv]ad[oa]|approvat[oa]|zatwierdzon[aoy]"
APPROVED = _words(_APPROVED)
YES = _words(
    rf"y|yes|true|1|x|[✓✔☑✅]|ok|okay|accepted|granted|confirmed|agreed|ja|oui|s[ií]|sim|akkoord|godkänd|{_APPROVED}"
)
REJECTED = _words(
    r"rejected|denied|declined|refused|not (?:yet )?approved|unapproved|do not apply|afgewezen|afgekeurd|abgelehnt"
    r"|refusée?|rejetée?|rechazad[oa]|rejeitad[oa]|respint[oa]|rifiutat[oa]|odrzucon[aoy]|avslagen|avvist|afvist"
)
NO = _words(
    r"n|no|false|0|[✗✘❌]|nee|nein|nej|nie|non|não|(?:not|niet|nicht|to be|needs) .*|reject|(?:pending|await|waiting).*"
    r"|open|offen|(?:on )?hold|draft|tb[cd]|cancell?ed|withdrawn|(?:in|under) (?:review|progress)|submitted|requested"
    r"|proposed|deferred|postponed|returned|ausstehend|beantragt|aangevraagd|in behandeling|en attente|pendiente"
)
NO_ADDITION = _words(
    r"(?:budget |cost )?(?:decreased?|cut|reduc(?:e|ed|tion)|credit(?: note| memo)?|subtract|deduct(?:ion)?|minus"
    r"|negative|refund|reversal|de-?commit(?:ment)?|verlaging|vermindering|kürzung|minderung|reduzierung|gutschrift"
    r"|haben|baisse|diminution|réduction|crédit|reducción|disminución|recorte|riduzione|redução"
    r"|set|replace|new (?:total|budget))"
)
MINUS_SIGN = _words(r"[-\u2013\u2212]1?|c|cr|h|af|down|out|neg")
