from .coordinates import CoordinateCount as CoordinateCount
from .coordinates import count_coordinates as count_coordinates
from .latent import audit_latent as audit_latent
from .latent_result import LatentAudit as LatentAudit
from .latent_result import Leakage as Leakage
