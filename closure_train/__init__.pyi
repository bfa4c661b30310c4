from .cells import run_cells as run_cells
from .loop import Diverged as Diverged
from .loop import optimise as optimise
from .records import Cell as Cell
from .schedule import Schedule as Schedule
