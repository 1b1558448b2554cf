"""Modules made of a test's own CUDA text."""

from pathlib import Path

from fastmeta.backends.cuda.launch import Module
from fastmeta.backends.cuda.source import read_source


def module_of(text):
    module = Module("faulty")
    module.code = f'{read_source("common.cuh")}#line 1 "faulty.cu"\n{text}'
    return module


FAULTY = module_of(Path(__file__).with_name("faulty.cu").read_text())
