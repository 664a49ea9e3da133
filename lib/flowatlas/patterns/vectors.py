"""Reading the small vector files that steer a run: a study area, or drawings."""

import geopandas as gpd
import pyogrio.errors
import shapely

from flowatlas import files
from flowatlas.errors import UserError, require


def read_features(path: str) -> gpd.GeoDataFrame:
    """The features of a file that GDAL reads, or of GeoParquet, in longitude and latitude."""
    require(files.exists(path), f"No such file: {path}")
    location = files.absolute(path)
    try:
        if location.lower().endswith((".parquet", ".geoparquet")):
            with files.open_input(location) as stream:
                features = gpd.read_parquet(stream)
        else:
            features = gpd.read_file(files.read_bytes(location) if "://" in location else location)
    except (
        pyogrio.errors.DataSourceError,
        pyogrio.errors.DataLayerError,
        shapely.errors.ShapelyError,
        ValueError,
    ) as error:
        raise UserError(
            f"Cannot read {path} as GeoJSON, GeoPackage, a shapefile or the like: {error}"
        ) from None
    require(isinstance(features, gpd.GeoDataFrame) and len(features) > 0, f"{path} holds no geometry.")
    unusable = (features.geometry.isna() | features.geometry.is_empty).to_numpy()
    require(not unusable.any(), f"Feature {unusable.argmax() + 1} of {path} has no valid geometry.")
    features = features.to_crs(4326) if features.crs else features.set_crs(4326)
    west, south, east, north = features.total_bounds
    require(
        max(-west, east) <= 180 and max(-south, north) <= 90,
        f"The coordinates in {path} are not degrees. Save it in WGS84, or in a format that records its CRS.",
    )
    return features


def read_area(path: str) -> shapely.Geometry:
    """All the polygons of a file as one, in longitude and latitude."""
    shapes = (
        read_features(path).geometry.force_2d().make_valid(method="structure", keep_collapsed=False).explode()
    )
    polygons = shapes[shapes.geom_type.isin(["Polygon", "MultiPolygon"]) & ~shapes.is_empty]
    require(len(polygons) > 0, f"{path} holds no polygon, so it outlines no area.")
    return polygons.union_all()
