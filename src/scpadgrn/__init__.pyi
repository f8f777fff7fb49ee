from . import datasets as datasets
from . import get as get
from . import io as io
from . import pl as pl
from . import pp as pp
from . import tl as tl
from ._solve import solve as solve

__version__: str
