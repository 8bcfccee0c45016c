"""Hold examples in a `Dataset`, and go through them in batches with a `DataLoader`."""

from minigrad.runtime import exports, pytorch_names
from minigrad.utils.data.collate import default_collate as default_collate
from minigrad.utils.data.dataset import ChainDataset as ChainDataset
from minigrad.utils.data.dataset import ConcatDataset as ConcatDataset
from minigrad.utils.data.dataset import Dataset as Dataset
from minigrad.utils.data.dataset import IterableDataset as IterableDataset
from minigrad.utils.data.dataset import Subset as Subset
from minigrad.utils.data.dataset import TensorDataset as TensorDataset
from minigrad.utils.data.dataset import random_split as random_split
from minigrad.utils.data.loader import DataLoader as DataLoader
from minigrad.utils.data.loader import get_worker_info as get_worker_info
from minigrad.utils.data.sampler import BatchSampler as BatchSampler
from minigrad.utils.data.sampler import RandomSampler as RandomSampler
from minigrad.utils.data.sampler import Sampler as Sampler
from minigrad.utils.data.sampler import SequentialSampler as SequentialSampler
from minigrad.utils.data.sampler import SubsetRandomSampler as SubsetRandomSampler
from minigrad.utils.data.sampler import WeightedRandomSampler as WeightedRandomSampler

exports.set_all(globals())
__getattr__ = pytorch_names.module_getattr("torch.utils.data")
