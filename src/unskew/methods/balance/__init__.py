"""`balance`: states the wanted behaviour, and fits a small low-rank edit that gives it."""

from unskew.methods.balance.fit import fit
from unskew.methods.balance.settings import BalanceSettings
from unskew.methods.method import Method

METHOD = Method(BalanceSettings, fit, needs=frozenset(), takes_invariance=True)
