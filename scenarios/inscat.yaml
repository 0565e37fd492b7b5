format: 1
description: Harden a detector against printed clothing, with InsCAT's own settings. It is sized for COCO and a GPU.

detector: {weights: facebook/detr-resnet-50, size: 640}
actor: {kind: person}
views: {layout: orbit, distance_m: [2, 10], azimuth_deg: [0, 360], elevation_deg: [3, 15]}
defence: {method: inscat}
attack: {images: null, views: 1600}
evaluate: {views: 300}
