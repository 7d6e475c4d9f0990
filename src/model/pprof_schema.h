/* The field numbers of profile.proto, and where stackbeat keeps what it has no field for. */
#ifndef SB_MODEL_PPROF_SCHEMA_H
#define SB_MODEL_PPROF_SCHEMA_H

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_NAME = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_FILE_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_FIRST_FLAG, /* four booleans, in the order of the SB_MAPPING_HAS_ bits */
    MAPPING_FLAG_COUNT = 4,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };

/* The unit of the label SB_LABEL_TIME, which counts from the profile's start. */
#define TIME_UNIT "microseconds"

/* Comments, each followed by its value. */
#define COMMENT_PREFIX "stackbeat: "
#define COMMENT_CLOCK COMMENT_PREFIX "clock="
#define COMMENT_LOST_SAMPLES COMMENT_PREFIX "lost_samples="
#define COMMENT_TIME_RESOLUTION COMMENT_PREFIX "time_resolution_ns="
#define COMMENT_LOAD_BIAS COMMENT_PREFIX "load_bias="

#endif
