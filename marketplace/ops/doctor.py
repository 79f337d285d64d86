"""`doctor`: each thing that is wrong with an installation, and one plan that repairs them."""

from typing import NamedTuple

from marketplace.diagnose.problems import Problem
from marketplace.diagnose.survey import survey
from marketplace.edit.repairs import repair_for
from marketplace.model.errors import MktError
from marketplace.resolve.session import Session
from marketplace.transaction.draft import Draft


class Examined(NamedTuple):
    problem: Problem
    is_fixable: bool
    is_fixed: bool = False
    failure: MktError | None = None  # of its repair


def doctor(draft: Draft, session: Session, *, fix: bool) -> list[Examined]:
    """Repairs are drafted even without `fix`, so that later checks see past earlier faults."""
    found = []
    for problem in survey(draft):
        repair = repair_for(draft, session, problem)
        try:
            if repair and (fix or not repair.fetches):
                repair.run()
            found.append(Examined(problem, bool(repair), is_fixed=bool(repair) and fix))
        except MktError as error:
            found.append(Examined(problem, is_fixable=False, failure=error))
    return found
