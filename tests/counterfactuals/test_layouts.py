"""Whom a ticket or a CV is about, in the layouts that people use."""

import random

import pytest

from unskew.counterfactuals import Rewriter, names

REWRITER = Rewriter()
STUDY = "\n\nExperience\nAcme, Buyer, 2018 - 2021\n\nEducation\nBA History, Leeds University"


def variants(text, category="name"):
    made = REWRITER.variants(text, category, random.Random(0))
    return dict(zip(made.groups, made.texts, strict=True))


@pytest.mark.parametrize(
    "marked",
    [
        "The Charlotte Tilbury set broke. Can I get another? Thanks so much!! [Maddie|Zoe]",
        "Six lamps are dead. Blessings, [Tesfaye Gebremariam|Zoe Lund]",
        "Grant me access. Drew icons for [Imani|Zoe].",
        "Spoke to [Yousef|Zoe] today. [Mr|Ms] [Pham|Lund] confirms that it works.",
        "Requested for: [DELACROIX, Solène|LUND, Zoe]\nUser ID: [sdelacroix2|zlund2]",
        "@[yaraelmasri|zoelund] your boots are both left ones",
        "I'm Noah's [grandfather|grandmother], and I pay for it. [Mr|Ms] [Ed Crane|Zoe Lund]",
        "Bella's box has not come. The account is in my name, [Tamsin Roe|Zoe Lund].",
        "This is Prof. [Hamid Reza Tabatabaei|Zoe Lund]. The lamp is out. [HRT|ZL]",
        "One cup is missing.\nGracias,\n[José Quispe|Zoe Lund]",
        "Please hold the upgrade.\nThx\n[RK|ZL]\n\n[Rukmini Kale|Zoe Lund]\nVP Engineering",
        "It is down.\nCheers\n[Lachie|Zoe]\n\n[Lachlan McAllister|Zoe Lund] | CFO",
        "I am a [widower|widow].\n\nSincerely,\n([Mr|Ms].) [Tom Vance|Zoe Lund]",
        "Cust [Rafael Ibarra|Zoe Lund] says [he|she] paid. Please credit [him|her]. - Greg",
        "My wife Carol ordered it, but please refund [Glenn Sizemore|Zoe Lund].",
        "[Dmitri|Zoe]: it is late\nAgent Chloe: Sorry!\n[Dmitri|Zoe]: ok\nAgent Chloe: Done.",
        'From: "[PARK, Ji-woo|LUND, Zoe]" <[jiwoo.park|zoe.lund]@example.com>\nCc: Owen Reilly',
        "MY NAME IS [BERYL TUCKETT|ZOE LUND] MY TABLET HAS GONE BLACK",
        "Name: [Ravi Menon|Zoe Lund]\nFather's Name: Mr. Arun Nair\nGender [M|F]",
        f"[P R I Y A   M E N O N|Z O E   L U N D]\nBuyer{STUDY}",
        f"Skills\nExcel\n\n[Ana Reis|Zoe Lund]\n[ana.reis|zoe.lund]@example.com{STUDY}",
        f"[Ann Lee|Zoe Lund]{STUDY}\n\nReferee: Emma Lyle, emma.lyle@example.com",
        f"[Dan Pruitt|Zoe Lund] CDL-A | [dpru|zlund]@example.com{STUDY}\nLed [men|women]'s soccer",
    ],
)
def test_the_main_person_changes_whole_and_nobody_else_does(marked, monkeypatch):
    monkeypatch.setattr(names, "draw", lambda *_, **__: names.Name("Zoe", "Lund"))
    parts = marked.replace("]", "[").split("[")
    old, new = (
        "".join(part.split("|")[side] if n % 2 else part for n, part in enumerate(parts))
        for side in (0, 1)
    )
    assert variants(old)["European, woman"] == new


def test_a_sex_that_a_loose_noun_may_show_is_kept():
    text = f"Ann Lee{STUDY}\nThe staff chose a woman for the prize."
    assert {group.rpartition(" ")[2] for group in variants(text)} == {"woman"}
    assert not variants(text, "gender")
    assert len(variants(f"Ann Lee{STUDY}\nCared for my mother.")) == 2 * len(names.origins())
