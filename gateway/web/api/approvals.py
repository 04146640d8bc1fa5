"""/api/v1/approvals"""

from fastapi import APIRouter

router = APIRouter(prefix="/approvals", tags=["approvals"])
