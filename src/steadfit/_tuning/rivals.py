from steadfit._data.rows.base import Block
from steadfit._model.terms.base import KINDS
from steadfit._tuning.search import Search
from steadfit._tuning.start import robust_start


def best_search(data, family, intercept, on_round):
    start, radius = robust_start(data, intercept)
    rows = Block(data.X, data.y, data.weight)
    terms = [
        term for name in sorted(KINDS) for term in KINDS[name].propose(data.layout, rows, radius)
    ]
    s = Search(data, terms, start, family, intercept)
    s.run(on_round)
    return s
