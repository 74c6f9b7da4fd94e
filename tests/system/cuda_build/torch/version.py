# Too old for the virtual GPU, which would otherwise try to join it too.
__version__ = "2.9.0+cu130"
cuda = "13.0"
