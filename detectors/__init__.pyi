from .base import Detector as Detector
from .classes import OBSTACLE_CLASSES as OBSTACLE_CLASSES
from .classes import VEHICLE_CLASSES as VEHICLE_CLASSES
from .loading import load_detector as load_detector
from .results import Candidates as Candidates
from .results import Detections as Detections
from .results import Labels as Labels
from .settings import DetectorSettings as DetectorSettings
