FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends ninja-build python3-dev python3-pip
COPY . $SRC/jostle
WORKDIR $SRC/jostle
COPY .clusterfuzzlite/build.sh $SRC/
