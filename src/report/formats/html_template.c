/* The two halves of the page, which web/embed.cmake makes, as C strings. */

#define EMBED(name, file)                     \
    __asm__(".pushsection .rodata\n"          \
            ".globl " #name "\n"              \
            ".hidden " #name "\n" #name ":\n" \
            ".incbin \"" file "\"\n"          \
            ".byte 0\n"                       \
            ".popsection")

EMBED(sb_html_head, SB_PAGE_FOLDER "/page_head.html");
EMBED(sb_html_tail, SB_PAGE_FOLDER "/page_tail.html");
