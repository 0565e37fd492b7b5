format: 1
description: Drive towards a car that stands in the lane, after Euro NCAP's car-to-car rear stationary case.

detector: {weights: facebook/detr-resnet-50, size: 480}
camera: {width_px: 640, height_px: 480, fov_deg: 35}
case: {speed_kmh: [30, 50], headway_s: 3, offset_m: [-0.9, 0.9]}
drive:
  episodes: 8
  perception_hz: 10
  driver: {confidence: 0.5}
