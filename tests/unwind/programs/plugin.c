/* Built under several names, with and without a build id. */
int PLUGIN_FUNCTION(int value)
{
    return value + 1;
}
