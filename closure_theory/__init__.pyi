from . import processes as processes
from .audit import audit_latent as audit_latent
from .audit import bellman_decomposition as bellman_decomposition
from .audit import operator_error as operator_error
from .audit import plateau_test as plateau_test
from .ceiling import gradient_flow as gradient_flow
from .ceiling import predict_allocation as predict_allocation
from .ceiling import suggest_targets as suggest_targets
from .data import Episodes as Episodes
from .data import load_episodes as load_episodes
from .estimate import estimate_closure as estimate_closure
from .spectrum import balanced_reduction as balanced_reduction
from .spectrum import closure_spectrum as closure_spectrum
from .spectrum import exact_rank as exact_rank
from .spectrum import hankel_singular_values as hankel_singular_values
from .spectrum import horizon_sweep as horizon_sweep
from .spectrum import simulate as simulate
from .spectrum import stationary_covariance as stationary_covariance

__version__: str
