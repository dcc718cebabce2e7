# A voxel layer fed by the node. Merge it into your Nav2 parameters, and add the layer to `plugins`.
local_costmap:
  local_costmap:
    ros__parameters:
      voxel_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        z_resolution: 0.125
        z_voxels: 16
        max_obstacle_height: 2.0
        observation_sources: spfnet
        spfnet:
          topic: /spfnet/points
          data_type: PointCloud2
          marking: true
          clearing: true  # off by default, which would keep every point as an obstacle for good
          min_obstacle_height: 0.05
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          raytrace_max_range: 3.5
