/* Opens a proof file as a capture of one frame. */
#include "shim.h"

#include <wiretap/wtap.h>

#if WIRESHARK_AT_LEAST(4, 5)
#define BUFFER_PARAMETER
#define BUFFER_ARGUMENT
#define BUFFER (&record->data)
#else
#define BUFFER_PARAMETER Buffer *buffer,
#define BUFFER_ARGUMENT buffer,
#define BUFFER buffer
#endif

/* Exported by every version, in a header that does not compile as Debian 12 installs it. */
int file_read(void *bytes, unsigned count, FILE_T stream);
int64_t file_seek(FILE_T stream, int64_t offset, int whence, int *error);
int64_t file_tell(FILE_T stream);
int file_error(FILE_T stream, char **why);

/* A reader must fill in an open file's struct, whose header is not installed. These are the two runs
 * of it that every version has. What lies between them differs, so each is checked before it is used. */
typedef struct {
    FILE_T stream, random_stream;
    ws_bool is_pipe;
    int type;
} file_start;

typedef struct {
    ws_bool (*read)(wtap *, wtap_rec *, BUFFER_PARAMETER int *, char **, int64_t *);
    ws_bool (*seek_read)(wtap *, int64_t, wtap_rec *, BUFFER_PARAMETER int *, char **);
    void *closers[2];
    int encapsulation, precision;
} file_reader;

#define MOST_POINTERS_BEFORE_READER 24

static int file_type = -1;

/* Whether wiretap reads this very member when it is asked for a value. */
static bool is_member(wtap *file, int *member, int (*get)(wtap *))
{
    int value = get(file);
    if (*member != value)
        return false;
    *member = value + 1;
    bool follows = get(file) == value + 1;
    *member = value;
    return follows;
}

static file_reader *find_reader(wtap *file)
{
    for (int skipped = 0; skipped < MOST_POINTERS_BEFORE_READER; skipped++) {
        file_reader *reader = (file_reader *)((void **)file + skipped);
        if (is_member(file, &reader->precision, wtap_file_tsprec))
            return is_member(file, &reader->encapsulation, wtap_file_encap) ? reader : NULL;
    }
    return NULL;
}

static ws_bool read_whole(FILE_T stream, wtap_rec *record, BUFFER_PARAMETER int *error, char **why)
{
    uint8_t start[8];
    if (file_seek(stream, 0, SEEK_SET, error) < 0 || file_read(start, sizeof start, stream) != sizeof start)
        return false;
    size_t most = loti_proof_limit(&start);
    ws_buffer_clean(BUFFER);
    ws_buffer_assure_space(BUFFER, sizeof start + most);
    uint8_t *bytes = memcpy(ws_buffer_start_ptr(BUFFER), start, sizeof start);
    int rest = file_read(bytes + sizeof start, (unsigned)most, stream);
    if (rest < 0 || (*error = file_error(stream, why)))
        return false;
    unsigned length = (unsigned)(sizeof start + (size_t)rest);
    if (length > most) {
        *error = WTAP_ERR_BAD_FILE;
        *why = g_strdup_printf("loti: a proof file has at most %zu bytes", most);
        return false;
    }
#if WIRESHARK_AT_LEAST(4, 5)
    ws_buffer_increase_length(BUFFER, length);
    wtap_setup_packet_rec(record, WTAP_ENCAP_MIME);
#endif
    record->rec_type = REC_TYPE_PACKET;
    record->block = wtap_block_create(WTAP_BLOCK_PACKET);
    record->presence_flags = 0;
    record->rec_header.packet_header.pkt_encap = WTAP_ENCAP_MIME;
    record->rec_header.packet_header.caplen = record->rec_header.packet_header.len = length;
    return true;
}

static ws_bool read_next(wtap *file, wtap_rec *record, BUFFER_PARAMETER int *error, char **why, int64_t *offset)
{
    FILE_T stream = ((file_start *)file)->stream;
    *error = 0;
    *offset = 0;
    return file_tell(stream) == 0 && read_whole(stream, record, BUFFER_ARGUMENT error, why);
}

static ws_bool read_again(wtap *file, int64_t offset _U_, wtap_rec *record, BUFFER_PARAMETER int *error, char **why)
{
    return read_whole(((file_start *)file)->random_stream, record, BUFFER_ARGUMENT error, why);
}

static wtap_open_return_val open_proof(wtap *file, int *error, char **why)
{
    file_start *head = (file_start *)file;
    uint8_t start[8];
    if (file_read(start, sizeof start, head->stream) != sizeof start || !loti_proof_limit(&start))
        return WTAP_OPEN_NOT_MINE;
    file_reader *reader = find_reader(file);
    if (!reader || !is_member(file, &head->type, wtap_file_type_subtype)) {
        *error = WTAP_ERR_UNSUPPORTED;
        *why = g_strdup("loti: the plugin cannot open proof files in this version of Wireshark");
        return WTAP_OPEN_ERROR;
    }
    if (file_seek(head->stream, 0, SEEK_SET, error) < 0)
        return WTAP_OPEN_ERROR;
    head->type = file_type;
    *reader = (file_reader){ read_next, read_again, { NULL }, WTAP_ENCAP_MIME, WTAP_TSPREC_SEC };
    return WTAP_OPEN_MINE;
}

void register_proof_files(void)
{
    static const struct supported_block_type blocks[] = {
        { WTAP_BLOCK_PACKET, ONE_BLOCK_SUPPORTED, NO_OPTIONS_SUPPORTED },
    };
    static const struct file_type_subtype_info type = {
        "LOTI proof", "loti", "loti", NULL, false, BLOCKS_SUPPORTED(blocks), NULL, NULL, NULL,
    };
    static const struct file_extension_info extension = { "LOTI proof", false, "loti" };
    static struct open_info opener = { "LOTI proof", OPEN_INFO_MAGIC, open_proof, "loti", NULL, NULL };
    file_type = wtap_register_file_type_subtype(&type);
    wtap_register_file_type_extension(&extension);
    wtap_register_open_info(&opener, false);
}
