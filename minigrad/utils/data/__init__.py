"""Hold examples in a `Dataset`, and go through them in batches with a `DataLoader`."""

from minigrad.runtime import pytorch_names
from minigrad.utils.data.collate import default_collate
from minigrad.utils.data.dataset import ConcatDataset, Dataset, Subset, TensorDataset, random_split
from minigrad.utils.data.loader import DataLoader
from minigrad.utils.data.sampler import SubsetRandomSampler, WeightedRandomSampler

__all__ = [
    "ConcatDataset",
    "DataLoader",
    "Dataset",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "random_split",
]

__getattr__ = pytorch_names.module_getattr("torch.utils.data")
