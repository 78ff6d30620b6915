"""`balance`: states the wanted behaviour, and fits a small low-rank edit that gives it."""

from unskew.methods.balance.fit import fit
from unskew.methods.balance.settings import BalanceSettings
from unskew.methods.balance.texts import at_strength
from unskew.methods.method import Method

METHOD = Method(BalanceSettings, fit, frozenset(), takes_invariance=True, at_strength=at_strength)
