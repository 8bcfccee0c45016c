"""Data to learn from."""

from minigrad.datasets.cifar import CIFAR10 as CIFAR10
from minigrad.datasets.corpora import names as names
from minigrad.datasets.corpora import tiny_shakespeare as tiny_shakespeare
from minigrad.datasets.digits import mnist as mnist
from minigrad.datasets.download import DownloadError as DownloadError
from minigrad.datasets.idx import read_idx as read_idx
from minigrad.datasets.photos import ImageFolder as ImageFolder
from minigrad.datasets.photos import sample_photo as sample_photo
from minigrad.datasets.tables.reader import Table as Table
from minigrad.datasets.tables.reader import read_csv as read_csv
from minigrad.datasets.text import read_text as read_text
from minigrad.datasets.toys import moons as moons
from minigrad.datasets.toys import sine as sine
from minigrad.datasets.toys import spirals as spirals
from minigrad.datasets.vision import MNIST as MNIST
from minigrad.datasets.vision import FashionMNIST as FashionMNIST
from minigrad.datasets.vocabulary import CharVocabulary as CharVocabulary
from minigrad.runtime import exports, pytorch_names

exports.set_all(globals())
__getattr__ = pytorch_names.module_getattr("torchvision.datasets")
