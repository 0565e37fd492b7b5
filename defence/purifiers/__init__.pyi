from .base import Purifier as Purifier
from .loading import load_purifier as load_purifier
from .names import PURIFIERS as PURIFIERS
from .names import TRAINED_PURIFIERS as TRAINED_PURIFIERS
from .training import train_locator as train_locator
from .wrapping import purified as purified
