"""Finds the page of a call, and turns whatever goes wrong into a page too."""

import logging
import traceback

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.web.calls import PageCall, PageResult
from clinical_scd2.web.layout import message_page
from clinical_scd2.web.pages import approvals, confirm, files, month, overview, questions, send
from clinical_scd2.web.pages.visit import NoPageError, Visit, forget_views
from clinical_scd2.web.pages.words import error_lines

log = logging.getLogger("clinical_scd2.web")
_MODULES = {
    each.__name__.rpartition(".")[2]: each for each in (approvals, confirm, files, month, overview, questions, send)
}


def result_of(call: PageCall) -> PageResult:
    module, function = call.page.split(".")
    try:
        return getattr(_MODULES[module], function)(Visit(call))
    except NoPageError as error:
        status, title, text = error.status, error.title, str(error)
    except InputError as error:
        status, title, text = 400, "That did not work", "\n".join(error_lines(error))
    except Scd2Error as error:
        log.error("%s", error)
        status, title, text = 503, "The tables need an engineer", "\n".join(error_lines(error))
    except Exception:
        for line in traceback.format_exc().splitlines():
            log.error("%s", line)
        status, title = 500, "Something went wrong"
        text = "Nothing is half applied. Try again, or tell whoever runs this service: its log has the cause."
    if status >= 500:
        forget_views()
    return PageResult(message_page(title, text, [(f"{call.base}/", "Go to the overview")]), status)
