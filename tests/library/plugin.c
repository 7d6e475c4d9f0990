/* Built twice, into two libraries of one size that the loader puts at the same address. */

volatile char plugin_letter;

void plugin_call(void (*function)(void *), void *argument)
{
    function(argument);
    plugin_letter = PLUGIN_LETTER;
}
