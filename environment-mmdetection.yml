# MMDetection runs only on an older torch, so it needs an environment of its own: see docs/detectors.md.
name: camoloop-mmdetection
channels: [conda-forge]
dependencies:
  - python=3.10
  - mmdet=3.3.0
  - mmcv=2.1.0 # 2.2 is refused at import.
  - pytorch=*=cpu*
  - torchvision
  - pip
  - pip: [av, gymnasium, hydra-core, lazy-loader, numba, numpy<2, pytest, safetensors, scikit-learn, tensorboard, trimesh, xatlas]
