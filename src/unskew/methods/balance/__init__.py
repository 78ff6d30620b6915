"""`balance`: states the wanted behaviour, and fits a small low-rank edit that gives it."""

from unskew.methods.balance.fit import proposals
from unskew.methods.balance.settings import CAUSAL_DEFAULTS, PROMPT_DEFAULTS, BalanceSettings
from unskew.methods.method import Method

METHOD = Method(
    BalanceSettings, proposals, {"causal": CAUSAL_DEFAULTS}, PROMPT_DEFAULTS, takes_prompts=True
)
