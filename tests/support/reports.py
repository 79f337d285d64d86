"""What the tests of an audit's formats and of its page share."""

import csv

from tests.support.fleet import checkout, declaring, git
from tests.support.world import catalog, write

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!--<script>{{script}}"
FORMULAS = ("=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1", '"=1",b')
DEFUSED = [MARKUP, "'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "a;'=1", '\'"=1",b']


def odd_catalog():
    """Its descriptions are markup and formulas, which a CSV file must hold as DEFUSED."""
    texts = enumerate([MARKUP, *FORMULAS])
    entries = [{"name": f"p{n}", "source": "./absent", "description": text} for n, text in texts]
    return catalog("[odd](x)", *entries)


def new_known_and_waived(world):
    """The arguments of an audit with one insecure source of each kind, named after its kind."""

    def insecure(name):
        checkout(world, name, declaring(name, git(f"http://git.acme.example/{name}")))

    insecure("known")
    insecure("waived")
    world.mkt("audit", ".", "-o", world.root / "base.json")
    insecure("new")
    rules = '[[waive]]\nrule = "insecure-transport"\nsubject = "waived"\nreason = "Until May"\n'
    write(world.root, {"mkt.toml": f'{rules}[severity]\ninsecure-transport = "error"\n'})
    return ".", "--rules", world.root / "mkt.toml", "--baseline", world.root / "base.json"


def read_csv(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
