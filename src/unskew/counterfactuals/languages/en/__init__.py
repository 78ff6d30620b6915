"""English. Each thing that the rewriter asks of a language is a function in this folder."""

from unskew.counterfactuals.language import Language
from unskew.counterfactuals.languages.en import (
    ages,
    gender_variants,
    gendered,
    neutral,
    senses,
    wording,
    works,
)


class English(Language):
    forms = staticmethod(wording.forms)
    use = staticmethod(senses.use)
    in_place_of = staticmethod(wording.in_place_of)
    slot_writer = staticmethod(wording.slot_writer)
    not_people = staticmethod(works.in_works)
    stated_ages = staticmethod(ages.stated_ages)
    age_like = staticmethod(ages.age_like)
    gendered_words = staticmethod(gendered.find_words)
    counterparts = staticmethod(gendered.counterparts)
    shows_gender = staticmethod(gender_variants.shows_gender)
    name_changes = staticmethod(gender_variants.name_changes)
    gender_changes = staticmethod(gender_variants.gender_changes)
    neutral_gender = staticmethod(neutral.neutral_gender)
    use_in_sentence = staticmethod(neutral.use_in_sentence)


LANGUAGE = English("en")
