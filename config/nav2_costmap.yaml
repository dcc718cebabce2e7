# A costmap layer fed by the node, for Nav2 on Humble and Jazzy. Merge it into your parameters, and
# add it to `plugins` after your lidar's layer and before inflation:
#
#   plugins: ["voxel_layer", "spfnet_layer", "inflation_layer"]
#
# Heights are in the costmap's global frame, with the floor at 0. Keep the decimal points: Nav2
# refuses an integer where it expects a double.
local_costmap:
  local_costmap:
    ros__parameters:
      spfnet_layer:
        # In 3D, so that a ray over a box does not clear it.
        plugin: nav2_costmap_2d::VoxelLayer
        # The higher cost wins. With 0, the camera's free space would erase the lidar's obstacles.
        combination_method: 1
        # A too-near thing is marked at `min_range` from the camera, often inside the footprint.
        footprint_clearing_enabled: false

        # From -0.06 to 1.94 m. The camera must be inside, or nothing is ever cleared.
        # The lowest voxel ends just above min_obstacle_height. So a kerb also marks that one, which
        # the rays that pass over it do not clear once it has dropped out of view.
        # For a camera higher than 1 m, set -0.075: its steep rays never reach that voxel.
        origin_z: -0.06
        z_resolution: 0.125
        z_voxels: 16  # the most that Nav2 allows
        max_obstacle_height: 1.8
        mark_threshold: 0  # one voxel blocks its cell: a table edge or a wire fills no more
        unknown_threshold: 15  # one cleared voxel makes a cell known: no camera sees all 16

        observation_sources: spfnet_obstacles spfnet_free_space
        spfnet_obstacles:
          topic: /spfnet/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false  # it has too-near things that may be nearer still
          min_obstacle_height: 0.05  # above the floor's noise and the camera's tilt error
          max_obstacle_height: 1.8  # a source's default of 0 would drop every point
          obstacle_min_range: 0.0  # more would drop the too-near marks
          obstacle_max_range: 3.0
          expected_update_rate: 2.0  # seconds without a cloud, after which the layer is out of date
        spfnet_free_space:
          topic: /spfnet/free_space
          data_type: PointCloud2
          marking: false
          clearing: true
          # Nav2 drops a ray that ends outside these heights. Rays to the floor must stay, and so
          # must too-far rays, which end up to 1000 m ahead and far above or below the robot.
          min_obstacle_height: -100000.0
          max_obstacle_height: 100000.0
          raytrace_min_range: 0.0  # more would never clear a too-near mark
          raytrace_max_range: 3.5  # past obstacle_max_range, so that every mark is within reach
